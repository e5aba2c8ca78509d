"""How the shipped vision-and-language policy is made."""
