"""Print a store's alerts as they open and close: python subscriber.py HOST PORT"""

import json
import sys

import paho.mqtt.client as mqtt


def on_message(_client, _data, message):
    if not message.payload:
        print("closed", message.topic, flush=True)
        return
    alert = json.loads(message.payload)
    print(alert["type"], "at", alert["device"], alert["camera"], alert.get("zone", ""), flush=True)


client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
client.on_connect = lambda *_: client.subscribe("aisled/+/+/alerts/+", qos=1)
client.on_message = on_message
client.connect(sys.argv[1], int(sys.argv[2]))
client.loop_forever()
