add_layer(session USES log report sources symbols PkgConfig::JANSSON)
