"""What solvers and learners return."""
