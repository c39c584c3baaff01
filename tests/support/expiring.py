"""A credential that is about to run out."""

import base64
import re
import subprocess


def expiring_kubeconfig(plane, days):
    """reapd's kubeconfig, with its certificate issued again for that many days."""
    command = ["openssl", "x509", "-in", "reapd.crt", "-CA", "ca.crt", "-CAkey", "ca.key", "-CAcreateserial"]
    certificate = subprocess.run([*command, "-days", str(days)], cwd=plane.directory, check=True, capture_output=True)
    line = f"client-certificate-data: {base64.b64encode(certificate.stdout).decode()}"
    path = plane.directory / f"expiring-{days}.kubeconfig"
    path.write_text(re.sub(r"client-certificate-data: .*", line, plane.certificate_kubeconfig.read_text()))
    return path
