"""The computer's own Wi-Fi as a source of scans, with a module for each system."""
