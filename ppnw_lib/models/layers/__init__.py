"""The fast forms of the operations inside CMN and NGCF."""
