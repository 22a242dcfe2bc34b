"""Web Push: a request or a reminder reaches the phone while the dashboard is closed."""
