"""The five base models of the PPNW paper, and the two classes that they are built on."""
