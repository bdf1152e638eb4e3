"""How far jaxrl's default settings go on envs that others wrote."""
