"""The plugins that ship with photonas. They use its public API only."""
