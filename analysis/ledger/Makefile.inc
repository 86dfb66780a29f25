libreaders_la_SOURCES += \
	%D%/accounts.c \
	%D%/balance.c \
	%D%/classes.c \
	%D%/file_shares.c \
	%D%/hot_lines.c \
	%D%/ledger.c \
	%D%/line_grid.c \
	%D%/line_parts.c \
	%D%/native_rows.c \
	%D%/poll_rows.c \
	%D%/time_split.c \
	%D%/time_uses.c
