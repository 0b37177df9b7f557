---
- name: Carry out the removal
  become: true
  block:
    - name: Evict
      ansible.builtin.import_tasks: evict.yml
  always:
    - name: Forget | Summary
      kubejoin.nodes._phase:
        name: summarise
      run_once: true
