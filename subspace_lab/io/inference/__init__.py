"""What an input does not declare: its header, column types and column roles."""
