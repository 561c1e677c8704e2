# make          build into build/; names missing packages but never installs them
# make demo     install what is missing, build, and run tasks on a small local cluster
# make check    install what is missing, build, and run the tests
# make check-ui install what is missing, build, and test the web page in Chromium
# make compat   install what is missing, build, and run real Mesos frameworks
# make check-vm install what is missing, and try the package in a Debian guest with systemd
# make chaos    install what is missing, build, and run CHAOS_TASKS tasks under real faults
# make check-failover  install what is missing, build, and test masters with ZooKeeper
# make check-upgrade  install what is missing, build, and upgrade a busy cluster from each release
# make check-images  install what is missing, build, and run tasks in images with podman
# make check-sim  install what is missing, build, and see the simulator catch planted bugs
# make fuzz     install what is missing, and fuzz each of FUZZ_TARGETS for FUZZ_SECONDS
# make deb      install what is missing, and build build/mezzo.deb
# make bench    install what is missing, build, and measure this machine
# make bench-peers  install what is missing, build, and measure beside Slurm and Nomad
# make lint     install what is missing, and run the formatters, linters and a strict compile
# make install  copy to $(DESTDIR)$(PREFIX)
#
# `make screenshot` regenerates docs/web-page.png.
# SANITIZE=1 does any of these under ASan and UBSan, in build/sanitize.

PREFIX  ?= /usr/local
BUILD   ?= build$(if $(SANITIZE),/sanitize)
CFLAGS  ?= $(if $(SANITIZE),-O1 -g1,-O2 -g)
PYTHON  ?= /usr/bin/python3
COMPAT_CACHE ?= /var/tmp/mezzo-compat-$(shell id -u)
VM_CACHE ?= /var/tmp/mezzo-vm-$(shell id -u)
UPGRADE_CACHE ?= /var/tmp/mezzo-upgrade-$(shell id -u)
CHAOS_TASKS ?= 10000
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(notdir $(wildcard tests/fuzz/inputs/*))
JOBS    := $(shell nproc)
VERSION := $(shell sed -n 's/^\#define MEZZO_VERSION "\(.*\)"/\1/p' common/base/version.h)

JNI_HEADER := $(firstword $(wildcard $(JAVA_HOME)/include/jni.h /usr/lib/jvm/default-java/include/jni.h /usr/lib/jvm/*/include/jni.h))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wundef \
	-Wvla -Wwrite-strings -Wconversion -Wimplicit-fallthrough -Wno-missing-field-initializers
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -isystem $(BUILD)/include $(if $(JNI_HEADER),-isystem $(dir $(JNI_HEADER)) -isystem $(dir $(JNI_HEADER))linux)
HARDENING := -D_FORTIFY_SOURCE=2 -fstack-protector-strong
ifdef SANITIZE
GUARDS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer
else
GUARDS := $(HARDENING)
endif
COMPILE = $(CC) $(LANGUAGE) $(GUARDS) -fPIC -fno-semantic-interposition -ffunction-sections -fdata-sections -MD -MP $(CPPFLAGS) $(CFLAGS)
LINK    = $(CC) $(GUARDS) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections,--as-needed,-z,relro,-z,now -o $@
LIBS   := -levent_extra -levent_core -lssl -lcrypto -lprotobuf-c -lsqlite3 -ljansson -lhttp_parser -lzookeeper_st -lpcre2-8 -lz -lm -pthread

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1:=/*.c)))

PROTOS    := $(notdir $(basename $(wildcard proto/*.proto)))
GENERATED := $(PROTOS:%=$(BUILD)/include/mezzo/%.pb-c.h) $(BUILD)/include/mezzo/short_names.h
PUBLIC    := $(BUILD)/obj/proto/mesos.o $(BUILD)/obj/proto/scheduler.o
COMMON    := $(BUILD)/obj/common.a
RUNTIME   := $(BUILD)/obj/runtime.a
PLAIN     := $(BUILD)/obj/plain.a
MASTER_CORE := $(call objects,master/core master/core/*)
CORES     := $(MASTER_CORE) $(call objects,agent/core)
PROGRAMS  := $(addprefix $(BUILD)/bin/,mezzo-master mezzo-agent mezzo-local masterctl)
SHIM      := $(BUILD)/libexec/mezzo/mezzo-shim
FETCHER   := $(BUILD)/libexec/mezzo/mezzo-fetch
PROBE     := $(BUILD)/libexec/mezzo/mezzo-probe
ACCOUNT   := $(BUILD)/libexec/mezzo/mezzo-account
CONTAINER := $(BUILD)/libexec/mezzo/mezzo-container
INIT      := $(BUILD)/libexec/mezzo/mezzo-init
KEEPER    := $(BUILD)/libexec/mezzo/mezzo-keeper
HELPERS   := $(ACCOUNT) $(CONTAINER) $(INIT) $(KEEPER) $(SHIM) $(FETCHER) $(PROBE)
LIBRARY   := $(BUILD)/lib/libmezzo.so
LIBMESOS  := $(if $(JNI_HEADER),$(BUILD)/lib/libmesos.so)
PAGE      := $(sort $(wildcard $(addprefix master/ui/*.,html css js svg)))
TESTS     := $(addprefix $(BUILD)/tests/,unit sim codec)
BENCH     := $(BUILD)/bench/mezzo-bench
FUZZED    := $(filter-out %/entry.o,$(call objects,tests/fuzz)) $(BUILD)/obj/master/config/blacklist_flags.o
FUZZER    := $(BUILD)/tests/fuzzer
C_FILES    = $(shell find common master agent tools tests docs -name '*.[ch]' | sort)

.PHONY: all demo check check-failover check-images check-sim check-ui check-upgrade check-vm chaos fuzz screenshot compat deb bench \
	bench-peers lint install clean packages test-programs tidy writers compat-clients run-unit run-seeds run-scenarios run-long-scenarios
.DELETE_ON_ERROR:
.SECONDARY:

all: $(PROGRAMS) $(HELPERS) $(LIBRARY) $(LIBMESOS) $(BUILD)/include/mezzo.h
	$(if $(LIBMESOS),,@echo "Skipped libmesos.so, which JVM frameworks need: there is no jni.h. Install default-jdk-headless, or set JAVA_HOME.")

packages:
	@tools/build/packages require build

# ---- Generated code

# sed does what protobuf-c's const_strings option would, without tying the .proto files to C.
$(BUILD)/include/mezzo/%.pb-c.h $(BUILD)/include/mezzo/%.pb-c.c: proto/%.proto | packages
	@mkdir -p $(@D)
	protoc-c -Iproto --c_out=$(@D) $<
	@sed -i -E 's/^( +)char \*/\1const char */' $(@D)/$*.pb-c.h

$(BUILD)/include/mezzo/short_names.h: common/codec/short_names.awk $(filter %.pb-c.h,$(GENERATED))
	awk -f $^ > $@

# The web page, as rows of a table in page.c. The directory changes when a file is removed.
$(BUILD)/include/mezzo/page_files.inc: $(PAGE) master/ui
	@mkdir -p $(@D)
	@echo "EMBED master/ui"
	@for file in $(PAGE); do echo "{ \"$${file#master}\","; od -An -v -tx1 $$file | sed 's/ /\\x/g; s/.*/"&"/'; echo "},"; done > $@

$(BUILD)/obj/master/ui/page.o: $(BUILD)/include/mezzo/page_files.inc

$(BUILD)/include/mezzo.h: common/libmezzo/mezzo.h
	install -D -m 644 $< $@

$(BUILD)/obj/proto/%.o: $(BUILD)/include/mezzo/%.pb-c.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -c -o $@ $<

# ---- Programs and the library

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) $(WARNINGS) -c -o $@ $<

# mezzo-init runs in images, which have none of our libraries, so it is never sanitized.
$(INIT) $(BUILD)/obj/plain/%.o: private GUARDS := $(HARDENING)
$(BUILD)/obj/plain/%.o: %.c | packages
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) $(WARNINGS) -c -o $@ $<

$(COMMON): $(call objects,common/*) $(PROTOS:%=$(BUILD)/obj/proto/%.o)
$(RUNTIME): $(call objects,agent/runtime)
$(PLAIN): $(patsubst $(BUILD)/obj/%,$(BUILD)/obj/plain/%,$(call objects,agent/runtime common/base))

$(COMMON) $(RUNTIME) $(PLAIN):
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/bin/mezzo-master: $(call objects,master master/* master/*/*) $(COMMON)
$(BUILD)/bin/mezzo-agent: $(call objects,agent $(addprefix agent/,api config core host launch link store)) $(RUNTIME) $(COMMON)
$(BUILD)/bin/mezzo-local: $(call objects,tools/local) $(COMMON)
$(BUILD)/bin/masterctl: $(call objects,tools/masterctl tools/masterctl/*) $(COMMON)
$(SHIM): $(call objects,agent/helpers/shim) $(RUNTIME) $(COMMON)
$(FETCHER): $(call objects,agent/helpers/fetch) $(RUNTIME) $(COMMON)
$(PROBE): $(call objects,agent/helpers/probe)
$(KEEPER): $(call objects,agent/helpers/keeper)
$(CONTAINER): $(call objects,agent/helpers/container) $(RUNTIME) $(COMMON)
$(INIT): $(BUILD)/obj/plain/agent/helpers/init/main.o $(PLAIN)
$(ACCOUNT): $(call objects,agent/helpers/account) $(RUNTIME) $(COMMON)
$(BENCH): $(call objects,tests/bench) $(MASTER_CORE) $(COMMON)
$(BUILD)/tests/unit: $(call objects,tests/unit master/store agent/store) $(BUILD)/obj/tools/libmesos/spark.o $(BUILD)/obj/tests/bench/fake_cluster.o $(FUZZED) $(CORES) $(RUNTIME) $(COMMON)
$(BUILD)/tests/sim: $(call objects,tests/sim tests/sim/scenarios) $(BUILD)/obj/master/config/blacklist_flags.o $(CORES) $(COMMON)
$(FUZZER): $(BUILD)/obj/tests/fuzz/entry.o $(FUZZED) $(MASTER_CORE) $(COMMON)
$(BUILD)/tests/codec: $(BUILD)/obj/tests/cluster/codec.o $(COMMON)

# The shim is forked twice for every task, so it may use libc alone, and is static: that leaves a
# third of the mappings to copy. The sanitizers cannot be, and keep functions that need libm.
$(SHIM): LIBS := $(if $(SANITIZE),-lm,-static-pie)
$(ACCOUNT): LIBS := -lm
$(CONTAINER): LIBS := -ljansson -lm
$(KEEPER): LIBS :=
$(INIT): LIBS := -static-pie
$(FETCHER): LIBS := -lcurl -larchive -lssl -lcrypto -lz -lm
$(FUZZER): LIBS += -fsanitize=fuzzer
$(PROBE): LIBS := -lcurl
$(TESTS): LIBS += $(shell pkg-config --libs check 2>/dev/null)

$(PROGRAMS) $(HELPERS) $(BENCH) $(TESTS) $(FUZZER):
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) $^ $(LIBS)

$(LIBRARY): $(call objects,common/libmezzo) $(PUBLIC) $(COMMON) common/libmezzo/libmezzo.map
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK).1 -shared -Wl,-soname,libmezzo.so.1,--version-script=$(filter %.map,$^),-z,nodelete $(filter-out %.map,$^) $(LIBS)
	@ln -sf libmezzo.so.1 $@

# With its own copy of libmezzo, so that the one file is all that a JVM needs to be pointed at.
$(BUILD)/lib/libmesos.so: $(call objects,tools/libmesos) $(COMMON) tools/libmesos/libmesos.map
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -shared -Wl,--version-script=$(filter %.map,$^),-z,nodelete $(filter-out %.map,$^) $(LIBS)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

install: all
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/bin $(PROGRAMS)
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/libexec/mezzo $(HELPERS)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib $(LIBRARY).1 $(LIBMESOS)
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/share/mezzo tools/spark/make-spark-home
	install -m 644 -t $(DESTDIR)$(PREFIX)/share/mezzo etc/alerts.yml
	ln -sf libmezzo.so.1 $(DESTDIR)$(PREFIX)/lib/libmezzo.so
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include $(BUILD)/include/mezzo.h
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/mezzo $(BUILD)/include/mezzo/mesos.pb-c.h $(BUILD)/include/mezzo/scheduler.pb-c.h
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/mezzo/proto $(filter-out %/records.proto,$(wildcard proto/*.proto))
	install -d $(DESTDIR)$(PREFIX)/lib/pkgconfig
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' common/libmezzo/mezzo.pc.in > $(DESTDIR)$(PREFIX)/lib/pkgconfig/mezzo.pc
	install -d $(DESTDIR)$(PREFIX)/lib/systemd/system
	for unit in etc/systemd/*; do sed -E 's,/usr/(bin|libexec)/mezzo,$(PREFIX)/\1/mezzo,' $$unit > $(DESTDIR)$(PREFIX)/lib/systemd/system/$${unit##*/} || exit; done
	install -d $(DESTDIR)$(PREFIX)/lib/systemd/system-generators
	sed 's|/usr/bin/mezzo|$(PREFIX)/bin/mezzo|' etc/socket-generator > $(DESTDIR)$(PREFIX)/lib/systemd/system-generators/mezzo
	chmod 755 $(DESTDIR)$(PREFIX)/lib/systemd/system-generators/mezzo
	for name in $(notdir $(PROGRAMS)); do install -D -m 644 etc/completion.bash $(DESTDIR)$(PREFIX)/share/bash-completion/completions/$$name || exit; done
	for page in man/*.[1-8]; do install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man$${page##*.} $$page || exit; done

clean:
	rm -rf build

# ---- Targets that may install packages. Each starts a second make, which sees what was installed.

SUBMAKE = $(MAKE) --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(JOBS))

demo:
	@tools/build/packages install build
	@+$(SUBMAKE) all
	@tools/local/demo $(BUILD)/bin

test-programs: all $(TESTS) $(BENCH)

check:
	@tools/build/packages install build check
	@+$(SUBMAKE) test-programs
	@+$(SUBMAKE) --output-sync run-seeds $(if $(SANITIZE),,run-long-scenarios) run-scenarios run-unit
	MEZZO_TEST_BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/pytest.ini tests/cluster

# Each takes one core. The sanitizers make the simulator several times slower, so it does less there.
run-unit:
	$(BUILD)/tests/unit
run-seeds:
	$(if $(SANITIZE),MEZZO_SIM_EVERY=16 MEZZO_SIM_SEEDS=100) CK_INCLUDE_TAGS=seeds $(BUILD)/tests/sim
run-scenarios:
	$(if $(SANITIZE),MEZZO_SIM_EVERY=16) CK_EXCLUDE_TAGS='seeds long' $(BUILD)/tests/sim
run-long-scenarios:
	CK_INCLUDE_TAGS=long $(BUILD)/tests/sim

check-ui: UI_TESTS := -n 2 tests/ui
screenshot: UI_TESTS := -n 0 tests/ui/screenshot.py
check-ui screenshot:
	@tools/build/packages install build check ui
	@+$(SUBMAKE) all
	MEZZO_TEST_BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/pytest.ini $(UI_TESTS)

check-sim:
	@tools/build/packages install build check
	@+$(SUBMAKE) all $(BUILD)/tests/sim
	MEZZO_TEST_BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/pytest.ini -n $(JOBS) tests/sim

check-failover:
	@tools/build/packages install build check chaos zk
	@+$(SUBMAKE) all
	MEZZO_TEST_BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/pytest.ini -n 3 tests/failover

check-upgrade:
	@tools/build/packages install build check git zk
	tests/upgrade/install $(UPGRADE_CACHE)
	@+$(SUBMAKE) all
	MEZZO_TEST_BUILD=$(BUILD) UPGRADE_CACHE=$(UPGRADE_CACHE) $(PYTHON) -B -m pytest -c tests/pytest.ini -n 2 tests/upgrade

check-images:
	@tools/build/packages install build check image
	@+$(SUBMAKE) all
	MEZZO_TEST_BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/pytest.ini -n 3 tests/images

chaos:
	@tools/build/packages install build check chaos
	@+$(SUBMAKE) all
	MEZZO_TEST_BUILD=$(BUILD) CHAOS_TASKS=$(CHAOS_TASKS) $(PYTHON) -B -m pytest -c tests/pytest.ini -n 2 tests/chaos

fuzz:
	@tools/build/packages install build fuzz
	@+$(SUBMAKE) BUILD=build/fuzz CC=clang SANITIZE=1 CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' WARNINGS=-w build/fuzz/tests/fuzzer
	@printf '%s\n' $(FUZZ_TARGETS) | xargs -P $(JOBS) -n 1 tests/fuzz/run build/fuzz $(FUZZ_SECONDS)

compat-clients:
	@tools/build/packages install build check java compat zk image
	tests/compat/install $(COMPAT_CACHE)

compat: compat-clients
	@+$(SUBMAKE) all
	MEZZO_TEST_BUILD=$(BUILD) COMPAT_CACHE=$(COMPAT_CACHE) $(PYTHON) -B -m pytest -c tests/pytest.ini -n 2 tests/compat

deb:
	@tools/build/packages install build java deb
	@rm -rf $(BUILD)/stage
	@+$(SUBMAKE) --silent install DESTDIR=$(BUILD)/stage PREFIX=/usr
	@etc/debian/build $(BUILD)/stage $(VERSION) $(BUILD)/mezzo.deb

check-vm: deb
	@tools/build/packages install vm
	tests/vm/run $(BUILD)/mezzo.deb $(VM_CACHE)

bench:
	@tools/build/packages install build
	@+$(SUBMAKE) all $(BENCH)
	@$(BENCH)

bench-peers:
	@tools/build/packages install build peers
	@+$(SUBMAKE) all
	$(PYTHON) -B tests/peers/compare.py $(BUILD)

lint:
	@tools/build/packages install build check java lint
	@echo "clang-format"
	@clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -B tests/lint/layers.py
	@+$(SUBMAKE) BUILD=build/lint CFLAGS='-O2 -Werror' test-programs writers tidy
	MEZZO_TEST_BUILD=build/lint $(PYTHON) -B -m pytest -c tests/pytest.ini --confcutdir=tests/lint -n $(JOBS) tests/lint
	$(PYTHON) -m flake8 --config=tests/pytest.ini tests
	NODE_PATH=/usr/share/nodejs eslint --format unix tests master/ui
	NODE_PATH=/usr/share/nodejs tsc --project master/ui
	shellcheck .ci/run tools/build/packages tools/local/demo tests/compat/install etc/completion.bash tools/spark/make-spark-home \
		etc/socket-generator $(addprefix etc/debian/,build postinst prerm postrm) $(wildcard tests/vm/*) tests/fuzz/run tests/upgrade/install
	checkstyle -c tests/compat/checkstyle.xml tests/compat/jobs
	mandoc -Tlint -Wwarning man/*.[1-8]

writers: $(GENERATED)
	$(PYTHON) -B tests/lint/writers.py $(CC) $(LANGUAGE)

tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

# Through the object file, so that a change to any header that it includes counts. The limit on
# the paths that are followed through one function is a third of the default, for speed.
$(BUILD)/tidy/%.ok: $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	@echo "TIDY $*.c"
	@clang-tidy --quiet $*.c -- $(LANGUAGE) -Xclang -analyzer-config -Xclang max-nodes=75000 > $@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

$(call objects,docs/example tests/cluster tests/upgrade): $(BUILD)/include/mezzo.h
