"""What all races share. A race is a module of `races/`, which holds only cases and their peers."""
