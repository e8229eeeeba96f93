"""Bearing faults from envelope orders: the built-in diagnoser, and the ``orders`` preset."""
