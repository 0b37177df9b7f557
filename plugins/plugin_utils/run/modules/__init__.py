"""What the public modules do."""
