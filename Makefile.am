# One non-recursive build. Each directory lists its own files in a Makemodule.am.

AM_CPPFLAGS = -include config.h -I$(top_srcdir)/src -I$(top_builddir)/src $(DEPS_CFLAGS) \
	-DSYSCONFDIR='"$(sysconfdir)"' -DPKGDATADIR='"$(pkgdatadir)"'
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
EXTRA_DIST =

# Starts a sed command that puts configure's paths into a template.
fill_in = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) \
	$(foreach name,bindir sbindir sysconfdir pkgdatadir docdir PACKAGE_VERSION,-e 's|@$(name)@|$($(name))|g')

include src/base/Makemodule.am
include src/http/Makemodule.am
include src/model/Makemodule.am
include src/config/Makemodule.am
include src/import/Makemodule.am
include src/kube/Makemodule.am
include src/view/Makemodule.am
include src/store/Makemodule.am
include src/power/Makemodule.am
include src/prometheus/Makemodule.am
include src/track/Makemodule.am
include src/rules/Makemodule.am
include src/summary/Makemodule.am
include src/report/Makemodule.am
include src/cluster/Makemodule.am
include src/judge/Makemodule.am
include src/act/Makemodule.am
include src/remedies/Makemodule.am
include src/agenda/Makemodule.am
include src/member/Makemodule.am
include src/standby/Makemodule.am
include src/crd/Makemodule.am
include src/monitor/Makemodule.am
include src/fleet/Makemodule.am
include src/recording/Makemodule.am
include src/call/Makemodule.am
include src/check/Makemodule.am
include src/control/Makemodule.am
include src/reapd/Makemodule.am
include src/reapctl/Makemodule.am
include tests/support/Makemodule.am
include tests/unit/Makemodule.am
include tests/fuzz/Makemodule.am
include systemd/Makemodule.am
include etc/Makemodule.am
include man/Makemodule.am
include completion/Makemodule.am

# In the layout of the source, so that their links work.
doc_DATA = README.md CHANGELOG.md
pagesdir = $(docdir)/docs
pages_DATA = $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.png)
devpagesdir = $(pagesdir)/dev
devpages_DATA = $(wildcard $(srcdir)/docs/dev/*.md)

# The tarball holds all that git tracks. It carries that list, so that it can make a tarball itself.
dist-hook:
	if test -e $(srcdir)/.git; then git -C $(srcdir) ls-files; else cat $(srcdir)/MANIFEST; fi >$(distdir)/MANIFEST
	tar -C $(srcdir) -cf $(distdir)/tracked.tar -T - <$(distdir)/MANIFEST
	tar -C $(distdir) -xf $(distdir)/tracked.tar --skip-old-files --no-same-owner
	rm $(distdir)/tracked.tar
