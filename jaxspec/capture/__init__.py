"""From photographs to readings: charts, tones, the flat field and registration."""
