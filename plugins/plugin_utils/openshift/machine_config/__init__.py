"""MachineConfigs, and the pools that merge them."""
