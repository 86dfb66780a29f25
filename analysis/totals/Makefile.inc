libreaders_la_SOURCES += \
	%D%/call_paths.c \
	%D%/flops.c \
	%D%/named_sums.c \
	%D%/overhead.c \
	%D%/profile.c \
	%D%/rank_profile.c \
	%D%/rank_sample.c \
	%D%/roles.c \
	%D%/torch_groups.c \
	%D%/verdict.c
