"""The momdp command: arguments and display only."""
