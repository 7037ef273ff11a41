import shutil

import certifi

from acm_schemas.system.tls import tls_context


def test_certificates_are_loaded_once_and_again_when_they_change(tmp_path, monkeypatch):
    bundle = shutil.copy(certifi.where(), tmp_path / "trusted.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    first = tls_context()
    assert first is tls_context()
    assert first.check_hostname and len(first.get_ca_certs()) > 1
    bundle.write_text("".join(bundle.read_text("utf-8").partition("-----END CERTIFICATE-----")[:2]), "utf-8")
    assert len(tls_context().get_ca_certs()) == 1
