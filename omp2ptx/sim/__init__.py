"""The PTX simulator's translator: PTX to native code for the driver in runtime/sim."""
