AC_PREREQ([2.69])
AC_INIT([reapd], [0.2.0])
AC_CONFIG_SRCDIR([src/base/memory.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl reapd installs client certificates through OpenSSL's own interface. Another flavour would leave them out.
AS_CASE([`curl-config --ssl-backends 2>/dev/null`], [""|*OpenSSL*], [],
    [AC_MSG_ERROR([libcurl must be its OpenSSL flavour. On Debian and Ubuntu, install libcurl4-openssl-dev])])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED

dnl The floors are the versions in RHEL 9 and Ubuntu 22.04.
PKG_CHECK_MODULES([DEPS], [
    inih
    json-c >= 0.14
    libcrypto
    libcurl >= 7.76
    libmicrohttpd >= 0.9.71
    libnghttp2 >= 1.43
    libpcre2-8
    libprotobuf-c
    libssl
    libsystemd >= 249
    libxxhash >= 0.8.0
    sqlite3 >= 3.34
    yaml-0.1
    zlib
])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([cmocka is missing: make check will fail])])

AC_CHECK_PROGS([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is missing: install protobuf-c-compiler])])

WARN_CFLAGS="-Wall -Wextra -Wformat=2 -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wvla"
WARN_CFLAGS="$WARN_CFLAGS -Wpointer-arith -Wwrite-strings -Wimplicit-fallthrough -Wno-missing-field-initializers"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
      [SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_CFLAGS])

AC_ARG_WITH([systemdunitdir], [AS_HELP_STRING([--with-systemdunitdir=DIR], [units @<:@PREFIX/lib/systemd/system@:>@])],
            [], [with_systemdunitdir='${prefix}/lib/systemd/system'])
AC_SUBST([systemdunitdir], [$with_systemdunitdir])
AC_ARG_WITH([zshcompletiondir],
            [AS_HELP_STRING([--with-zshcompletiondir=DIR], [zsh completion @<:@DATADIR/zsh/site-functions@:>@])],
            [], [with_zshcompletiondir='${datadir}/zsh/site-functions'])
AC_SUBST([zshcompletiondir], [$with_zshcompletiondir])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
