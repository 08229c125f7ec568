"""The schedules of a contraction: a sum of products that is a matrix product, perhaps an implicit one."""
