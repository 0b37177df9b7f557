PYTHON ?= python3.15
VENV ?= .venv
LABS ?= 3
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo demo-cluster test test-all quick installing lint lab lab-slow lab-emulated lab-shell bench generate

demo: $(VENV)/.has-ansible
	ansible-playbook -i docs/examples/new-cluster/inventory.yml join-cluster.yml -e kubejoin_create=cp1
	@ls -l kubejoin-out/*/*

demo-cluster: demo $(VENV)/.has-tools
	python -m tests.lab.demo

test: lint quick installing lab

test-all: test lab-slow lab-emulated

quick: $(VENV)/.has-tools
	pytest -q -n auto tests/unit tests/playbooks

installing: $(VENV)/.has-tools
	pytest -q -n auto tests/installing

lab: $(VENV)/.has-tools
	pytest -v -n $(LABS) --dist loadfile --no-loadscope-reorder -m 'not slow and not emulated' tests/lab

lab-slow: $(VENV)/.has-tools
	pytest -v -n 2 -m slow tests/lab

lab-emulated: $(VENV)/.has-tools
	pytest -v -m emulated tests/lab

lab-shell: $(VENV)/.has-tools
	@python -m tests.lab.shell $(ARGS)

bench: $(VENV)/.has-tools
	python -m tests.bench

lint: $(VENV)/.has-tools
	ruff check .
	ruff format --check .
	mypy -p ansible_collections.kubejoin.nodes.plugins
	PYTHONPATH=collections lint-imports --no-logo
	shellcheck $$(find plugins -name '*.sh')
	ansible-lint --offline
	antsibull-docs lint-collection-docs --plugin-docs --validate-collection-refs self .

generate: $(VENV)/.has-tools
	PYTHONPATH=collections python tools/generate.py

$(VENV)/.has-ansible:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -q 'ansible-core>=2.22'
	touch $@

$(VENV)/.has-tools: requirements-dev.txt $(VENV)/.has-ansible
	$(VENV)/bin/pip install -q -r $<
	touch $@
