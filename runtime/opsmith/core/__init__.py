"""What every part agrees on: the records of a package, errors, sizes and dtypes."""
