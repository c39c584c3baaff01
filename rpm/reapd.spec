# The scriptlets call systemd directly: its macros are missing where Debian's rpmbuild checks this file.
%global units reapd.service reapd-once.timer

Name:           reapd
Version:        0.2.0
Release:        1%{?dist}
Summary:        Clears failing workloads, stuck pods and dead nodes from Kubernetes
License:        ISC
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  inih-devel
BuildRequires:  json-c-devel
BuildRequires:  libcmocka-devel
BuildRequires:  libcurl-devel
BuildRequires:  libmicrohttpd-devel
BuildRequires:  libnghttp2-devel
BuildRequires:  libyaml-devel
BuildRequires:  make
BuildRequires:  openssl-devel
BuildRequires:  pcre2-devel
BuildRequires:  pkgconf-pkg-config
BuildRequires:  protobuf-c-compiler
BuildRequires:  protobuf-c-devel
BuildRequires:  sqlite-devel
BuildRequires:  systemd-devel
BuildRequires:  xxhash-devel
BuildRequires:  zlib-devel
Requires:       systemd >= 249
Requires(pre):  systemd
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd
Recommends:     ca-certificates
Recommends:     tzdata
Suggests:       fence-agents-ipmilan

%description
reapd looks after bare-metal Kubernetes clusters from an admin host. It scales
down workloads that will never start, force-deletes pods that are stuck in
Terminating, and removes dead and empty nodes.

Every action is kept in SQLite and the journal, so that reapctl can explain and
undo it. As installed, the rules only report what they would do.

%prep
%setup -q

%build
%configure --docdir=%{_docdir}/%{name}
%make_build

%install
%make_install
install -d %{buildroot}/var/lib/reapd

%check
%make_build check

%pre
# The files need their owner before sysusers.d/reapd.conf is unpacked.
echo 'u reapd - "reapd daemon" /var/lib/reapd/home' |
    systemd-sysusers --replace=%{_prefix}/lib/sysusers.d/reapd.conf -

%post
systemd-tmpfiles --create reapd.conf || :
if [ "$1" -eq 1 ]; then
    systemctl --no-reload --quiet preset %{units} || :
fi

%preun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl --no-reload --quiet disable --now %{units} || :
elif [ "$1" -eq 0 ]; then
    systemctl --no-reload --quiet disable %{units} || :
fi

%postun
if [ "$1" -ge 1 ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    systemctl try-restart %{units} || :
fi

%files
%license LICENSE
%doc %{_docdir}/%{name}
%{_bindir}/reapctl
%{_sbindir}/reapd
%{_mandir}/man1/reapctl.1*
%{_mandir}/man5/reapd.conf.5*
%{_mandir}/man7/reapd-*.7*
%{_mandir}/man8/reapd.8*
%{_prefix}/lib/systemd/catalog/reapd.catalog
%{_prefix}/lib/systemd/system/reapd.service
%{_prefix}/lib/systemd/system/reapd-once.service
%{_prefix}/lib/systemd/system/reapd-once.timer
%{_prefix}/lib/sysusers.d/reapd.conf
%{_prefix}/lib/tmpfiles.d/reapd.conf
%{_datadir}/bash-completion/
%{_datadir}/%{name}/
%{_datadir}/zsh/
%dir %attr(0750,root,reapd) %{_sysconfdir}/reapd
%dir %attr(0700,reapd,reapd) %{_sysconfdir}/reapd/clusters
%dir %attr(0700,reapd,reapd) %{_sysconfdir}/reapd/secrets
%dir %{_sysconfdir}/reapd/reapd.conf.d
%config(noreplace) %{_sysconfdir}/reapd/reapd.conf
%dir %attr(0750,reapd,reapd) /var/lib/reapd

%changelog
* Wed Dec 30 2026 The reapd authors <maintainers@reapd.invalid> - 0.2.0-1
- Retry stopped workloads, repair nodes, and confine the account. CHANGELOG.md has the upgrade steps.

* Fri Dec 25 2026 The reapd authors <maintainers@reapd.invalid> - 0.1.0-1
- First release.
