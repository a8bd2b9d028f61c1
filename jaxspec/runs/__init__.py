"""What a long job needs: workdirs, checkpoints, devices and progress."""
