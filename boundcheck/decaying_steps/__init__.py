"""What the convergence theorems ask of a schedule of steps, and runs that show it."""
