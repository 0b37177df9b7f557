"""Between the core and Ansible."""
