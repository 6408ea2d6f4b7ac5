"""Many independent jobs, spread over cores, devices and hosts."""
