---
- name: Carry out the plan
  become: true
  block:
    - name: Evict
      ansible.builtin.import_tasks: evict.yml

    - name: Issue | Make tokens and write user-data
      kubejoin.nodes._phase:
        name: issue
      delegate_to: "{{ query('kubejoin.nodes._hosts', 'source') | first | default('localhost') }}"
      run_once: true

    # After a control plane has failed, the phase itself starts no other host.
    - name: Join | Control planes, one at a time
      kubejoin.nodes._phase:
        name: join
        role: control_plane
      throttle: 1

    - name: Join | Workers
      kubejoin.nodes._phase:
        name: join
        role: worker
  always:
    - name: Finish | Verify, label and revoke
      kubejoin.nodes._phase:
        name: finish
      delegate_to: "{{ query('kubejoin.nodes._hosts', 'source') | first | default('localhost') }}"
      run_once: true

    - name: Finish | Summary
      kubejoin.nodes._phase:
        name: summarise
      run_once: true
