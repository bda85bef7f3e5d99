"""The one stagewise loop, with its methods, losses and stopping rules."""
