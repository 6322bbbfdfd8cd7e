"""What commands may reach. Every Linux-only call lives here."""
