"""What one stream is made of. `streaming.py` finds the streams of a spec."""
