"""The driver that schedules and cuts a function, and all that it decides with."""
