"""Tests with the clients that users have: the ADBC driver, plain HTTP and Chromium."""
