"""What results prove, whatever chose them."""
