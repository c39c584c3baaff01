# One non-recursive build. Each directory lists its own files in a Makemodule.am.

AM_CPPFLAGS = -include config.h -I$(top_srcdir)/src -I$(top_builddir)/src $(DEPS_CFLAGS) \
	-DSYSCONFDIR='"$(sysconfdir)"'
AM_CFLAGS = -std=gnu11 $(WARN_CFLAGS) $(SANITIZER_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed
LDADD = libreapd.a $(DEPS_LIBS)
ARFLAGS = cr

noinst_LIBRARIES = libreapd.a
libreapd_a_SOURCES =
nodist_libreapd_a_SOURCES =
bin_PROGRAMS =
sbin_PROGRAMS =
check_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE

include src/base/Makemodule.am
include src/config/Makemodule.am
include src/import/Makemodule.am
include src/kube/Makemodule.am
include src/view/Makemodule.am
include src/store/Makemodule.am
include src/track/Makemodule.am
include src/rules/Makemodule.am
include src/report/Makemodule.am
include src/act/Makemodule.am
include src/fleet/Makemodule.am
include src/recording/Makemodule.am
include src/control/Makemodule.am
include src/reapd/Makemodule.am
include src/reapctl/Makemodule.am
include tests/unit/Makemodule.am
