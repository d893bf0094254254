"""Gets OpenOOD's archives into a data root."""
