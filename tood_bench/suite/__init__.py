"""What every kind of suite shares: its YAML document, its entries, and `--set`."""
