"""The only ways out of the sandbox: the proxy, forwarded ports and git's transports."""
