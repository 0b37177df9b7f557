---
requires_ansible: ">=2.22.0"
