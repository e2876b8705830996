"""The mathematics behind the rules for the number of factors."""
