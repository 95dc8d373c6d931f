"""From the store and the scheduler to a frozen Status."""
