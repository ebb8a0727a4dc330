<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
<qgis version="3.22" styleCategories="Symbology">
  <renderer-v2 type="RuleRenderer">
    <rules key="root">
      {% for rule, colour, label in rules %}
      <rule key="rule{{ loop.index0 }}" symbol="{{ loop.index0 }}" filter="{{ rule }}" label="{{ label }}"/>
      {% endfor %}
    </rules>
    <symbols>
      {% for rule, colour, label in rules %}
      <symbol name="{{ loop.index0 }}" type="fill" alpha="0.8">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="color" type="QString" value="{{ colour }}"/>
            <Option name="outline_color" type="QString" value="0,0,0,50"/>
            <Option name="outline_width" type="QString" value="0"/>
          </Option>
        </layer>
      </symbol>
      {% endfor %}
    </symbols>
  </renderer-v2>
</qgis>
