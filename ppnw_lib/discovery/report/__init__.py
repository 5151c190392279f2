"""One HTML page that says what a set of lists holds, and what the back-test found."""
