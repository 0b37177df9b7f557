---
- name: Take nodes out
  block:
    - name: Drain | Take the Lease, cordon and drain
      kubejoin.nodes._phase:
        name: drain
      delegate_to: "{{ query('kubejoin.nodes._hosts', 'source') | first | default('localhost') }}"
      run_once: true

    - name: Fence | Keep a server that is to be wiped from coming back
      kubejoin.nodes._phase:
        name: fence

    - name: Evict | Remove the etcd members
      kubejoin.nodes._phase:
        name: evict
      delegate_to: "{{ query('kubejoin.nodes._hosts', 'source') | first | default('localhost') }}"
      run_once: true

    - name: Wipe | The hosts that have proved who they are
      kubejoin.nodes._phase:
        name: wipe
  always:
    - name: Forget | Delete the Nodes, and give the Lease back
      kubejoin.nodes._phase:
        name: forget
      delegate_to: "{{ query('kubejoin.nodes._hosts', 'source') | first | default('localhost') }}"
      run_once: true
