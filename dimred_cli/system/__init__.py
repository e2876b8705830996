"""All that touches the operating system, and so all that differs between platforms."""
