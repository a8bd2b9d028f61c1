"""What work on disk needs: whole outputs, workdirs, checkpoints, devices and progress."""
