# A Valgrind tool, which has no libc and a fixed address.
if HAVE_EMULATOR
emulator = mpyflops-$(VALGRIND_PLATFORM)
module_SCRIPTS = $(emulator)
CLEANFILES += $(emulator)
$(emulator): emulator/main.c format/emulator_request.h
	$(AM_V_CCLD)$(CC) -O2 -std=gnu11 $(WARNING_FLAGS) -I$(srcdir) $(VALGRIND_CFLAGS) \
	-DVGA_$(VALGRIND_ARCH)=1 -DVGO_linux=1 -DVGP_$(VALGRIND_ARCH)_linux=1 \
	-fno-builtin -fno-stack-protector -fno-strict-aliasing -fno-pie -no-pie -static -nodefaultlibs \
	-nostartfiles -u _start -Wl,-Ttext-segment=$(VALGRIND_ADDRESS) $< $(VALGRIND_LIBS) -o $@
endif
