bundled += {'lookalikes': {'entry': files('plugin.c'), 'libs': [], 'deps': [glib]}}
