"""How slow a simulation is: time scales, jumps between states and collective motions."""
