---
- name: Carry out the removal
  become: true
  block:
    - name: Fence | Keep a server that is to be wiped from coming back
      kubejoin.nodes._phase:
        name: fence

    - name: Evict | Drain, and remove the etcd members
      kubejoin.nodes._phase:
        name: evict
      delegate_to: "{{ query('kubejoin.nodes._hosts', 'source') | first | default('localhost') }}"
      run_once: true

    - name: Reset | Wipe the hosts that have proved who they are
      kubejoin.nodes._phase:
        name: reset
  always:
    - name: Forget | Delete the Nodes and their credentials
      kubejoin.nodes._phase:
        name: forget
      delegate_to: "{{ query('kubejoin.nodes._hosts', 'source') | first | default('localhost') }}"
      run_once: true

    - name: Forget | Summary
      kubejoin.nodes._phase:
        name: summarise
      run_once: true
