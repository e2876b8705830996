"""The commands: what each needs, the plan that is made of that, and the four steps in order."""
