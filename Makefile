PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
AFFECT := $(BIN)/affect
INSTALLED := $(VENV)/.installed
PORT ?= 5000

EXPERIMENTS := $(filter-out batches/%,\
	$(patsubst experiments/%.yaml,%,$(wildcard experiments/*.yaml experiments/*/*.yaml)))
STUDIES := compare-table2 compare-search iemocap-table1 iemocap-table2 iemocap-table3 \
	iemocap-table4 iemocap-windows iemocap-labels
COMMANDS := check predict analyse evaluate adapt compare fuse export cache
BENCHMARKS := $(addprefix benchmark-,peer encoder epoch precision workers batch everything scale call parties)
SIX_CLASSES := data.classes=anger,disgust,fear,happiness,neutral,sadness
PEERS := .venv-nkululeko .venv-autrainer
WITH_DATA = $(if $(DATA),--data "$(DATA)") $(if $(OUT),--out "$(OUT)") $(ARGS)

.PHONY: help install demo test lint emodb accuracy shipped-model cross-corpus dashboard batch
.PHONY: shipped-card voice-projection gpu-check benchmark $(BENCHMARKS) $(COMMANDS) $(STUDIES) $(EXPERIMENTS)

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
	@echo; echo 'These commands take ARGS="...": $(COMMANDS)'
	@echo; echo 'Tables, batches and these experiments take DATA=PATH, OUT=DIR and ARGS="key=value ...":'
	@printf '  %s\n' $(EXPERIMENTS)

install: $(INSTALLED) ## set up .venv (every other target does this too)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

demo: $(INSTALLED) ## both papers' pipelines on synthetic voices
	@$(BIN)/python -m affect.cli.demo

test: $(INSTALLED) ## run the tests
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(INSTALLED) ## style, types and import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

emodb: $(INSTALLED) ## both models on EmoDB, downloaded if AFFECT_DATA lacks it
	@corpus="$$($(AFFECT) download emodb)" && for model in lstm transformer; do \
		$(AFFECT) train $$model --data "$$corpus" split.folds=5 $(ARGS) || exit; done

dashboard: $(INSTALLED) ## serve MLflow on localhost
	@$(AFFECT) dashboard --port $(PORT)

accuracy: $(INSTALLED) ## whisper on the three public corpora, each by its benchmark's protocol
	@$(AFFECT) train whisper --data "$$($(AFFECT) download emodb)" split.folds=10 $(ARGS)
	@$(AFFECT) train whisper --data "$$($(AFFECT) download ravdess)" split=ravdess-emobox $(ARGS)
	@$(AFFECT) train whisper --data "$$($(AFFECT) download crema-d)" $(ARGS)

shipped-model: $(INSTALLED) ## rebuild the model that predict uses by default
	@run="$$(mktemp -d)" && $(AFFECT) train whisper-calls --out "$$run" \
		--data "$$($(AFFECT) download crema-d)" --data "$$($(AFFECT) download emodb)" \
		--data banglaser && cp "$$run"/model/* affect/models/shipped/

shipped-card: $(INSTALLED) ## its finds and false alarms, given CONVERSATIONS="FOLDER ..."
	@$(BIN)/python benchmarks/card.py --corpora "$$($(AFFECT) download ravdess)" savee emovo \
		--conversations $(or $(CONVERSATIONS),$(error Name folders of ordinary speech in CONVERSATIONS))

voice-projection: $(INSTALLED) ## rebuild what tells voices apart
	@$(BIN)/python -m affect.inference.parties.fit "$$($(AFFECT) download crema-d)" \
		"$$($(AFFECT) download emodb)" banglaser

cross-corpus: $(INSTALLED) ## train on each public corpus, and score on the others
	@$(BIN)/python benchmarks/cross_corpus.py $(SIX_CLASSES) \
		"$$($(AFFECT) download crema-d)" "$$($(AFFECT) download emodb)" "$$($(AFFECT) download ravdess)"

# With GPU_PYTHON, that environment is used as it is, and nothing is installed.
gpu-check: $(if $(GPU_PYTHON),,$(INSTALLED)) ## the GPU tests and benchmarks, offline, in under eight minutes
	@$(or $(GPU_PYTHON),$(BIN)/python) benchmarks/gpu_check.py $(WITH_DATA)

.PHONY: ranking many-calls word-errors corrections-gain
corrections-gain: $(INSTALLED) ## what 50 labels add to the shipped model
	@$(BIN)/python benchmarks/corrections.py "$$($(AFFECT) download ravdess)" savee emovo

ranking: $(INSTALLED) ## whether analyse finds ten angry calls among 100, given COMMON_VOICE=FOLDER
	@$(BIN)/python benchmarks/ranking.py "$(or $(COMMON_VOICE),$(error Name its folder in COMMON_VOICE))" \
		"$$($(AFFECT) download ravdess)" savee emovo $(ARGS)

many-calls: $(INSTALLED) ## time analyse on 200 and 2,000 calls, and kill and restart it
	@$(BIN)/python benchmarks/many_calls.py "$(or $(DATA),$$($(AFFECT) download emodb))"

word-errors: $(INSTALLED) ## the word error rate of analyse --words, given CONVERSATIONS=FOLDER
	@$(BIN)/python benchmarks/words.py "$(or $(CONVERSATIONS),$(error Name their folder in CONVERSATIONS))" $(ARGS)

.NOTPARALLEL:
benchmark: $(BENCHMARKS) ## every speed comparison; one is benchmark-NAME, after its file in benchmarks/
benchmark-peer: $(PEERS:=/.installed)
benchmark-peer: ARGS = $(PEERS:=/bin/python)
benchmark-call benchmark-parties: CORPUS = ravdess
$(BENCHMARKS): benchmark-%: $(INSTALLED)
	@$(BIN)/python benchmarks/$*.py "$(or $(DATA),$$($(AFFECT) download $(or $(CORPUS),emodb)))" $(ARGS)

.venv-nkululeko/.installed: PACKAGES = nkululeko==1.14.1 torchaudio
.venv-autrainer/.installed: PACKAGES = autrainer==0.10.0
$(PEERS:=/.installed):
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(PACKAGES)
	@touch $@

$(COMMANDS): $(INSTALLED)
	@$(AFFECT) $@ $(ARGS)

batch: $(INSTALLED) ## run BATCH=FILE
	@$(AFFECT) batch "$(or $(BATCH),$(error Name the batch: make batch BATCH=FILE))" $(WITH_DATA)

compare-table2: ## Gorrostieta et al.: Table 2, Figures 2 and 3, blind predictions
compare-search: ## Gorrostieta et al.: the search of section 3.3
iemocap-table1: ## Tarantino et al.: features x classification and regression
iemocap-table2: ## Tarantino et al.: by sex, and scripted or improvised
iemocap-table3: ## Tarantino et al.: by agreement level
iemocap-table4: ## Tarantino et al.: excited in place of happy
iemocap-windows: ## Tarantino et al.: Figure 4, window sizes x steps
iemocap-labels: ## Tarantino et al.: Figures 2 and 3, the listeners' agreement
$(STUDIES): $(INSTALLED)
	@$(AFFECT) paper $@ $(WITH_DATA)

$(EXPERIMENTS): $(INSTALLED)
	@$(AFFECT) train $@ $(WITH_DATA)
