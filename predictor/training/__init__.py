"""Learning an ensemble: what is held out, the genetic search, and the calibration of intervals."""
